"""Speed, memory and accuracy of rfcore, compared with other libraries (the peers)."""
