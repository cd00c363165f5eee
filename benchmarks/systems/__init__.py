"""This project and its peers. Each module has a `System(job, dtype)`, and is imported only in its own process."""
