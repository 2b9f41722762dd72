"""What Piper reads, and what Whisper hears."""

import numpy as np

# "Hello world." in Piper's numbers for IPA, between its start and end marks, with its padding after each.
HELLO_WORLD = [
    number
    for sound in [1, 20, 59, 24, 120, 27, 100, 3, 35, 120, 62, 122, 24, 17, 10]
    for number in (sound, 0)
]
HELLO_WORLD.append(2)

RATE, WINDOW, HOP, BANDS, SECONDS = 16000, 400, 160, 80, 30


def mel_filters():
    """Triangles of equal area, evenly spaced on a scale that is linear up to 1 kHz and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / step, BANDS + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))
    frequencies = np.fft.rfftfreq(WINDOW, 1 / RATE)
    corners = zip(edges, edges[1:], edges[2:], strict=False)
    return np.array([np.interp(frequencies, each, [0, 2 / (each[2] - each[0]), 0]) for each in corners])


def log_mel(audio, rate):
    audio = np.interp(np.arange(RATE * SECONDS) * rate / RATE, np.arange(len(audio)), audio, right=0)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(audio, WINDOW // 2, "reflect"), WINDOW)[:-1:HOP]
    power = abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])) ** 2
    level = np.log10(np.maximum(mel_filters() @ power.T, 1e-10))
    return np.float32((np.maximum(level, level.max() - 8) + 4) / 4)
