// The alarm sound, and a warning for as long as the browser would block it.

import { $ } from "./dom.js";

const PITCH_HZ = 880;

const audio = new AudioContext();
let playing;

// Three pulses and a pause, in a loop that needs no timer.
const pattern = audio.createBuffer(1, 4 * audio.sampleRate, audio.sampleRate);
pattern.getChannelData(0).forEach((_, index, samples) => {
  const seconds = index / audio.sampleRate;
  if (seconds < 3 && seconds % 1 < 0.5) samples[index] = 0.6 * Math.sin(2 * Math.PI * PITCH_HZ * seconds);
});

export function setSound(isOn) {
  $("#blocked").hidden = audio.state === "running";
  if (isOn && !playing) {
    playing = new AudioBufferSourceNode(audio, { buffer: pattern, loop: true });
    playing.connect(audio.destination);
    playing.start();
  } else if (!isOn && playing) {
    playing.stop();
    playing = null;
  }
}

for (const gesture of ["click", "keydown"]) addEventListener(gesture, () => audio.resume(), true);
