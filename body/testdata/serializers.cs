// Runs .NET's serializers for the tests. Each line of input is a request, with its arguments in base64,
// and gets one line of base64 in answer.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Runtime.Serialization.Formatters.Binary;
using System.Runtime.Serialization.Json;
using System.ServiceModel.Channels;
using System.Text;
using System.Xml;
using System.Xml.Serialization;

public class HeaderInfo { public string Key; public string Value; }
public enum Colour { Red, Green }
[Serializable] public struct Point { public int X, Y; }
[Serializable] public class Line { public string Item; public decimal Price; }
[Serializable] public class Node { public int N; public Node Next; }
[Serializable] public class Order {
    public int Number { get; set; }
    public Guid Id;
    public Colour Colour;
    public List<Line> Lines;
}
[Serializable] public class Primitives {
    public bool Bool = true; public byte Byte = 200; public sbyte SByte = -100; public char Char = '€';
    public short Short = -2; public ushort UShort = 65535; public int Int = int.MinValue; public uint UInt = uint.MaxValue;
    public long Long = long.MinValue; public ulong ULong = ulong.MaxValue;
    public float Float = 1.1f; public double Double = double.NegativeInfinity; public decimal Decimal = -1.50m;
    public DateTime When = new DateTime(2026, 3, 31, 14, 30, 0, 250, DateTimeKind.Utc);
    public TimeSpan Span = new TimeSpan(1, 2, 3, 4, 500);
    public int? Some = 5, None = null; public object Boxed = 7L;
}

static class Program {
    static readonly UTF8Encoding Utf8 = new UTF8Encoding(false);
    static readonly Guid Id = new Guid("557358d1-9150-9595-4997-b6e611ea26c6");

    static object Sample(string name) {
        switch (name) {
        case "string": return "héllo <&> \"😀\"\r\n\u0001";
        case "int": return -42;
        case "order": return new Order { Number = 7, Id = Id, Colour = Colour.Green,
            Lines = new List<Line> { new Line { Item = "tea", Price = 2.50m }, new Line { Item = "tea", Price = 3m } } };
        case "primitives": return new Primitives();
        case "arrays":
            var offset = Array.CreateInstance(typeof(string), new[] { 1, 1 }, new[] { 5, 0 });
            offset.SetValue("five", 5, 0);
            var shared = new[] { 9 };
            return new object[] { new byte[] { 1, 2, 3 }, "a😀b".ToCharArray(), new[] { 1.5, 2 }, new[] { "x", null },
                new[,] { { 1, 2 }, { 3, 4 } }, new[] { shared, shared }, offset, new[] { new Point { X = 1, Y = 2 } },
                new object[300], new string[10], new int[0] };
        case "cycle": var node = new Node { N = 1 }; node.Next = new Node { N = 2, Next = node }; return node;
        case "chain": return Enumerable.Range(0, 5000).Aggregate((Node)null, (next, n) => new Node { N = n, Next = next });
        case "dictionary": return new Dictionary<string, int> { { "one", 1 } };
        }
        throw new ArgumentException(name);
    }

    static string Show(object value) {
        if (value is byte[]) return BitConverter.ToString((byte[])value);
        if (value is DateTime) {
            var time = (DateTime)value;
            return (time.Kind == DateTimeKind.Local ? time.ToUniversalTime() : time).ToString("o");
        }
        if (value is Order) return ((Order)value).Number + " " + ((Order)value).Lines[0].Item;
        return Convert.ToString(value, CultureInfo.InvariantCulture);
    }

    static string Show(IEnumerable<KeyValuePair<string, string>> pairs) {
        return string.Join("|", pairs.Select(pair => pair.Key + "=" + (pair.Value ?? "(null)")));
    }

    // A strict reader: no DTDs, and no white space that is not significant.
    static object ReadXml(Type type, byte[] body) {
        return new XmlSerializer(type).Deserialize(new XmlTextReader(new MemoryStream(body)) {
            WhitespaceHandling = WhitespaceHandling.Significant, DtdProcessing = DtdProcessing.Prohibit });
    }

    static byte[] Written(Action<Stream> write) {
        var stream = new MemoryStream();
        write(stream);
        return stream.ToArray();
    }

    static DataContractJsonSerializer Json() {
        return new DataContractJsonSerializer(typeof(Dictionary<string, string>),
            new DataContractJsonSerializerSettings { UseSimpleDictionaryFormat = true });
    }

    static void WriteTyped(XmlDictionaryWriter w) {
        w.WriteStartElement("long", "doc", "urn:d");
        w.WriteAttributeString("a", "\"<\n");
        w.WriteAttributeString("x", "b", "urn:x", "1");
        w.WriteComment("note");
        Action<Action> element = write => { w.WriteStartElement("v"); write(); w.WriteEndElement(); };
        foreach (long n in new[] { 0, 1, -128, 32767, int.MinValue, long.MaxValue }) element(() => w.WriteValue(n));
        element(() => w.WriteValue(1.1f));
        element(() => w.WriteValue(3.14159265358979));
        element(() => w.WriteValue(decimal.MinValue));
        element(() => w.WriteValue(0.050m));
        element(() => w.WriteValue(true));
        element(() => w.WriteValue(new DateTime(2026, 3, 31, 14, 30, 0, 250, DateTimeKind.Utc)));
        element(() => w.WriteValue(DateTime.MaxValue));
        foreach (var span in new[] { TimeSpan.Zero, TimeSpan.MinValue, TimeSpan.FromDays(2), TimeSpan.FromSeconds(-340) })
            element(() => w.WriteValue(span));
        element(() => w.WriteValue(Id));
        element(() => w.WriteValue(new UniqueId(Id)));
        element(() => w.WriteValue(new object[] { 123, "hello", true }));
        foreach (int size in new[] { 5, 300, 70000 }) {
            element(() => w.WriteString(new string('a', size) + "<&>"));
            element(() => w.WriteString(new string('語', size)));
            element(() => w.WriteBase64(new byte[size], 0, size));
        }
        w.WriteArray("p", "n", "urn:p", new[] { 1, -2, 3 }, 0, 3);
        w.WriteArray(null, "b", null, new[] { true, false }, 0, 2);
        w.WriteArray(null, "d", null, new[] { 1.5m }, 0, 1);
        w.WriteArray(null, "g", null, new[] { Id, Guid.Empty }, 0, 2);
        w.WriteEndElement();
        w.Flush();
    }

    static byte[] Answer(string request, string name, byte[] data) {
        switch (request) {
        case "write-xml": return Written(stream => new XmlSerializer(Sample(name).GetType()).Serialize(stream, Sample(name)));
        case "read-xml": return Utf8.GetBytes(Show(ReadXml(Type.GetType(name, true), data)));
        case "write-binary": return Written(stream => new BinaryFormatter().Serialize(stream, Sample(name)));
        case "write-nservicebus":
            return Written(stream => new XmlSerializer(typeof(List<HeaderInfo>)).Serialize(stream, new List<HeaderInfo> {
                new HeaderInfo { Key = "b", Value = (string)Sample("string") }, new HeaderInfo { Key = "a" }, new HeaderInfo { Key = "c", Value = "" } }));
        case "read-nservicebus":
            var headers = (List<HeaderInfo>)ReadXml(typeof(List<HeaderInfo>), data);
            return Utf8.GetBytes(Show(headers.Select(h => new KeyValuePair<string, string>(h.Key, h.Value))));
        case "write-rebus":
            return Written(stream => Json().WriteObject(stream, new Dictionary<string, string> { { "b", (string)Sample("string") }, { "a", null }, { "c", "" } }));
        case "read-rebus": return Utf8.GetBytes(Show((Dictionary<string, string>)Json().ReadObject(new MemoryStream(data))));
        case "write-nbfx": return Written(stream => WriteTyped(XmlDictionaryWriter.CreateBinaryWriter(stream)));
        case "read-nbfx":
            var document = new XmlDocument();
            document.Load(XmlDictionaryReader.CreateBinaryReader(data, XmlDictionaryReaderQuotas.Max));
            return Utf8.GetBytes(document.OuterXml);
        case "read-soap":
            var encoder = new BinaryMessageEncodingBindingElement().CreateMessageEncoderFactory().Encoder;
            return Utf8.GetBytes(encoder.ReadMessage(new MemoryStream(data), 1 << 20).GetReaderAtBodyContents().ReadOuterXml());
        case "convert":
            switch (name) {
            case "ticks": return Utf8.GetBytes(Show(new DateTime(BitConverter.ToInt64(data, 0))));
            case "currency": return Utf8.GetBytes(Show(decimal.FromOACurrency(BitConverter.ToInt64(data, 0))));
            case "guid": return Utf8.GetBytes(Show(new Guid(data)));
            case "unicode": return Utf8.GetBytes(Encoding.Unicode.GetString(data));
            case "ole": return BitConverter.GetBytes(DateTime.Parse(Utf8.GetString(data), CultureInfo.InvariantCulture).ToOADate());
            }
            break;
        }
        throw new ArgumentException(request);
    }

    static void Main() {
        for (string line; (line = Console.ReadLine()) != null; ) {
            var words = line.Split(' ');
            byte[] answer;
            try { answer = Answer(words[0], words[1], Convert.FromBase64String(words[2])); }
            catch (Exception e) { answer = Utf8.GetBytes("refused: " + e); }
            Console.WriteLine(Convert.ToBase64String(answer));
        }
    }
}
