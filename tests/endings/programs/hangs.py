"""After 50 steps, the last rank calls the function that the argument names, and the job hangs."""

import multiprocessing
import queue
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from mpi4py import MPI

world = MPI.COMM_WORLD


def empty_queue():
    queue.Queue().get()


def take_lock_twice():
    lock = threading.Lock()
    with lock, lock:
        pass


def count_for_ever():
    count = 0
    while count >= 0:
        count += 1


def await_future():
    ThreadPoolExecutor().submit(take_lock_twice).result()


def join_process():
    child = multiprocessing.get_context("fork").Process(target=empty_queue)
    child.start()
    child.join()


def read_command():
    subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE).stdout.read()


def receive_object():
    world.recv(source=0)


for step in range(60):
    time.sleep(0.01)
    if step == 50 and world.rank == world.size - 1:
        print(time.time(), flush=True)
        globals()[sys.argv[1]]()
    world.Barrier()
