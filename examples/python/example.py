"""Sends a message to the queue "orders", receives it, and commits."""
import json
import os
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def post(path, body=None):
    headers = {"Authorization": f"Bearer {os.environ['MSMQ_TOKEN']}", "Content-Type": "application/json"}
    data = json.dumps(body).encode() if body else b""
    try:
        with urlopen(Request(f"{os.environ['MSMQ_SERVER']}/v1/{path}", data, headers)) as answer:
            return json.loads(answer.read() or "{}")
    except HTTPError as error:
        raise RuntimeError(error.read().decode()) from None


post("queues/orders/messages", {"label": "greeting", "text": "hello from Python"})

batch = post("queues/orders/receive?wait=20s")
for message in batch["messages"]:
    print(message.get("text"))  # do the work first: without a commit, the message comes again
if batch["messages"]:
    post(f"leases/{batch['lease']}/commit")
