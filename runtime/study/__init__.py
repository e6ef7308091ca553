"""The paper's experiment, for a researcher's own participants."""
