"""What a trial touches: the model, conversations, tools, skills and the recorder."""
