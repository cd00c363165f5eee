import paranet_jax


def get_config():
    config = paranet_jax.get_training_config()
    config.data.update(root="corpus", buckets=(16,))
    config.arm.update(source="fr-toy", target="en-toy")
    config.vocabulary.size = 300
    config.model.update(embedding=8, hidden=8, layers=1, heads=2)
    config.batch.sentences = 8
    config.optimiser.learning_rate = 0.1
    config.update(steps=30, epochs=0, dtype="float32", log_every=4)
    config.validation.update(every=10, sentences=0)
    config.checkpoint.keep = 1
    return config
