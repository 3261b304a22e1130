// Runs as a worker: a browser slows a hidden tab's own timers to one a minute, which would delay the sound.
setInterval(() => postMessage(null), 500);
