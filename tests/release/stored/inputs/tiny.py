import paranet_jax


def get_config(architecture="transformer"):
    config = paranet_jax.get_training_config(architecture)
    config.data.root = "inputs"
    config.data.train.main = {"direction": "de:en", "source": "train.de", "target": "train.en"}
    config.data.validation.main = {"direction": "de:en", "tsv": "dev.tsv"}
    config.data.buckets = (16,)
    config.vocabulary.model = "model"
    config.model.update(embedding=8, hidden=8, layers=1, heads=2)
    config.batch.sentences = 8
    config.update(steps=30, epochs=0, dtype="float32", log_every=4)
    config.validation.update(every=10, sentences=0)
    config.checkpoint.keep = 1
    return config
