"""Turns a PyTorch module into a description. It records what runs; how much memory that takes is the binary's job."""
