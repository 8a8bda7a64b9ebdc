"""What is declared, what is observed and what is wrong, as frozen values."""
