module example.org/attacker

go 1.26.0
