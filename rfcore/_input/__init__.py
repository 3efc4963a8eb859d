"""What a user gives: checked, and coded as the table that trees grow on."""
