"""What `plan try` starts inside the user's processes. It watches and reports; plan itself draws the conclusions."""
