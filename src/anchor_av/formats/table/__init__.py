"""Reading a user's own table of questions, whatever its columns are called."""
