"""The pages. `views` shapes what they show, and `routes` serves them."""
