"""The GPU check and benchmark. See __main__.py."""
