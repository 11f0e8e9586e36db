"""Sockets with hard limits: on time, on size, and on where they lead."""
