"""The user's model as a score and a verdict, and views of its inside."""
