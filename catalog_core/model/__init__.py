"""What is declared, what a scan found and what is wrong, as frozen values."""
