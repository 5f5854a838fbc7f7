"""Step 5: judge the result, apart from the cost that produced it."""
