// Sends a message to the queue "orders", receives it, and commits.
async function post(path, body) {
  const answer = await fetch(`${process.env.MSMQ_SERVER}/v1/${path}`, {
    method: "POST",
    headers: { Authorization: `Bearer ${process.env.MSMQ_TOKEN}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  if (!answer.ok) throw new Error(await answer.text());
  return answer;
}

await post("queues/orders/messages", { label: "greeting", text: "hello from Node" });

const { lease, messages } = await (await post("queues/orders/receive?wait=20s")).json();
for (const message of messages) {
  console.log(message.text); // do the work first: without a commit, the message comes again
}
if (lease) await post(`leases/${lease}/commit`);
