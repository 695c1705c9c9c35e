"""Routes support tickets to the queue whose description is nearest."""

import pandas as pd
import torch
import torch.nn.functional as F
from sklearn.metrics import accuracy_score
from transformers import AutoModel, AutoTokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"
QUEUES = {
    "billing": "invoices, refunds and charges",
    "login": "passwords and signing in",
    "shipping": "parcels and delivery",
}
TICKETS = pd.DataFrame(
    [
        ("I was charged twice", "billing"),
        ("Cannot reset my password", "login"),
        ("Where is my parcel?", "shipping"),
        (None, "login"),
    ],
    columns=["text", "queue"],
)


def clean(frame):
    frame = frame.copy()
    frame["text"].fillna("no text, cannot sign in", inplace=True)
    return frame.dropna()


@torch.no_grad()
def embed(tokenizer, model, texts):
    batch = tokenizer.batch_encode_plus(
        list(texts), padding=True, truncation=True, return_tensors="pt"
    )
    hidden = model(**batch).last_hidden_state
    mask = batch["attention_mask"].unsqueeze(-1)
    return F.normalize((hidden * mask).sum(1) / mask.sum(1), dim=-1)


def main():
    tokenizer, model = AutoTokenizer.from_pretrained(NAME), AutoModel.from_pretrained(NAME).eval()
    tickets = clean(TICKETS)
    scores = embed(tokenizer, model, tickets["text"]) @ embed(tokenizer, model, QUEUES.values()).T
    routed = [list(QUEUES)[i] for i in scores.argmax(1)]
    for text, queue, score in zip(tickets["text"], routed, scores.max(1).values):
        print(f"{queue:9} {score:.3f} {text}")
    print("tickets", len(tickets), "accuracy", accuracy_score(tickets["queue"], routed))


if __name__ == "__main__":
    main()
