"""What users hold. These classes label and delegate."""
