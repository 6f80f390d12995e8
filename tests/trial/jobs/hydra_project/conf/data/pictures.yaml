batch_size: 1024
side: 224
