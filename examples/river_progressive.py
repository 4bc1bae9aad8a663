"""Score a river model as it learns, with labels that arrive 50 rows late."""

from river import datasets, evaluate, linear_model, preprocessing

import streameval as se
from streameval.integrations.river import as_river


def main():
    model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    suite = se.Suite(accuracy=se.Accuracy(), f1=se.F1(), auc=se.ROCAUC())
    evaluate.progressive_val_score(
        datasets.Phishing(), model, as_river(suite), delay=50, print_every=250
    )
    print(f"{suite.count:,} rows; {len(suite.to_bytes()):,} bytes of state to save or merge")


if __name__ == "__main__":
    main()
