// Sends a message to the queue "orders", receives it, and commits.
using System.Net.Http.Json;

using var http = new HttpClient { BaseAddress = new Uri($"{Environment.GetEnvironmentVariable("MSMQ_SERVER")}/v1/") };
http.DefaultRequestHeaders.Authorization = new("Bearer", Environment.GetEnvironmentVariable("MSMQ_TOKEN"));

await Post("queues/orders/messages", new { label = "greeting", text = "hello from C#" });

var batch = await (await Post("queues/orders/receive?wait=20s")).ReadFromJsonAsync<Batch>();
foreach (var message in batch!.Messages)
    Console.WriteLine(message.Text); // do the work first: without a commit, the message comes again
if (batch.Lease != null)
    await Post($"leases/{batch.Lease}/commit");

async Task<HttpContent> Post(string path, object? body = null)
{
    var answer = await http.PostAsync(path, body == null ? null : JsonContent.Create(body));
    return answer.IsSuccessStatusCode ? answer.Content : throw new HttpRequestException(await answer.Content.ReadAsStringAsync());
}

record Message(string Id, string? Label, string? Text);
record Batch(string? Lease, Message[] Messages);
