"""Methods for confidence intervals. They know no metric."""
