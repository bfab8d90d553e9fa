"""RLMesh-style environment factories: `python://MODULE:NAME`."""
