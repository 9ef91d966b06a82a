import os

# Whatever a test sends stays on the loopback device.
os.environ.update(UCX_NET_DEVICES="lo", GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")
