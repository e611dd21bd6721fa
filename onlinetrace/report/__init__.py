"""What people read: the terminal report and the page, drawn from one list of sections."""
