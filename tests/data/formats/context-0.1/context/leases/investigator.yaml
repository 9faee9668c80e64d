holder: investigator
max_minutes: 5
