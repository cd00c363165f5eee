"""What rests on word alignment: lexicons, shortlists, the phrase-based baseline, and phrase mining."""
