"""Computes for 0.6 s and sleeps for 0.3 s, each in a function of its own."""
import time


def decode():
    end = time.thread_time() + 0.6
    while time.thread_time() < end:
        sum(range(1000))


def wait_for_disk():
    time.sleep(0.3)


def load():
    decode()
    wait_for_disk()


load()
