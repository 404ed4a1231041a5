"""The numerical work that the optimising methods share."""
