"""Train a digit classifier in a plain PyTorch loop, on a GPU if there is one."""

import torch
from sklearn.datasets import load_digits
from torch.utils.data import DataLoader, TensorDataset, random_split

import streameval as se


def main():
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    images, digits = map(torch.tensor, load_digits(return_X_y=True))
    train, held_out = random_split(TensorDataset(images.float() / 16, digits), [1500, 297])
    model = torch.nn.Linear(64, 10).to(device)
    optimizer = torch.optim.Adam(model.parameters(), 0.02)

    mean_loss = se.Mean()
    scores = se.Suite(
        f1=se.F1(average="macro"), top3=se.TopKAccuracy(k=3), loss=se.LogLoss(from_logits=True)
    )
    for epoch in range(3):
        mean_loss.reset()
        for x, y in DataLoader(train, 64, shuffle=True):
            loss = torch.nn.functional.cross_entropy(model(x.to(device)), y.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            mean_loss.update(loss, sample_weight=len(y))

        scores.reset()
        with torch.no_grad():
            for x, y in DataLoader(held_out, 64):
                scores.update(y.to(device), model(x.to(device)))  # the truth comes first
        held = ", ".join(f"{name} {value:.3f}" for name, value in scores.result().items())
        print(f"epoch {epoch}: training loss {mean_loss.result():.3f}; held out: {held}")


if __name__ == "__main__":
    main()
