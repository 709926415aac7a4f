"""Getting a sweep computed: tasks, clusters and the driver that feeds them."""
