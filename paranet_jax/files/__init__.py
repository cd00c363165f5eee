"""Reading and writing text, CSV, TSV and JSON Lines, whatever the command."""
