"""Read what people have: reports, notebooks, issues and files that list an environment."""
