package body_test

import (
	"fmt"

	"github.com/msmq/msmq/body"
)

func ExampleEncode() {
	bodyType, content, _ := body.Encode("xml", []byte("fish & chips"))
	fmt.Printf("%d %q\n", bodyType, content)
	// Output: 0 "<?xml version=\"1.0\"?>\r\n<string>fish &amp; chips</string>"
}

func ExampleDecode() {
	decoded, _ := body.Decode(3, []byte{42, 0, 0, 0})
	fmt.Println(decoded.Format, decoded.Type, decoded.Text)

	_, err := body.Decode(body.TypeBinary, []byte(`{"order": 7}`))
	fmt.Println(err)
	// Output:
	// activex int32 42
	// body type 768 means BinaryFormatter data, but the content looks like JSON (body type 0)
}

func ExampleDecodeHeaders() {
	headers, _ := body.DecodeHeaders([]byte(`{"rbs2-msg-id":"1","rbs2-msg-type":"Shop.Order, Shop"}`))
	fmt.Println(headers.Kind, len(headers.Pairs), headers.MessageType())
	// Output: rebus 2 Shop.Order, Shop
}
