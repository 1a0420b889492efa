"""The child process that holds llama.cpp, which can abort natively and writes to the terminal."""
