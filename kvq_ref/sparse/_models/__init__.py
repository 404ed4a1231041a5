"""From one prototype to whole models: sparsify them, train them sparsely, and certify them."""
