"""One solver for each family of models. They see inside the model, and prove bounds."""
