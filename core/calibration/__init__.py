"""The self-test, which finds the prompt that suits a model."""
