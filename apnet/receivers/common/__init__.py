"""What two or more receivers share."""
