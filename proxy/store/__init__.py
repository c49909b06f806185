"""What is kept in the database. All of it is synchronous, and is called from worker threads."""
