"""What a run leaves behind: causes with their reproducers, a web page, and files for tools."""
