"""How a model's transformers turn raw columns into features."""
