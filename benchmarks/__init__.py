import fungiml  # noqa: F401 (it sets up the threads, which must come before NumPy is imported)
