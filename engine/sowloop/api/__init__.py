"""What programs are given: the functions that `sowloop` exports, and the JSON that they share with the commands."""
