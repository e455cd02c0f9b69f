for (const player of document.querySelectorAll(".player")) {
  const video = player.querySelector("video");
  const track = player.querySelector(".track");
  const seconds = Number(track.getAttribute("aria-valuemax"));

  const draw = () => {
    track.style.setProperty("--at", `${Math.min((100 * video.currentTime) / seconds, 100)}%`);
    track.setAttribute("aria-valuenow", video.currentTime.toFixed(2));
  };
  const follow = () => {
    draw();
    if (!video.paused) requestAnimationFrame(follow);
  };
  const seek = (time) => {
    // The very end would loop to the start.
    video.currentTime = Math.max(0, Math.min(time, seconds - 0.001));
    draw();
  };
  const point = (event) => {
    const box = track.getBoundingClientRect();
    seek((seconds * (event.clientX - box.left)) / box.width);
  };

  video.addEventListener("play", follow);
  video.addEventListener("timeupdate", draw);
  track.addEventListener("click", point);
  track.addEventListener("pointermove", (event) => event.buttons === 1 && point(event));
  track.addEventListener("keydown", (event) => {
    const share = { ArrowLeft: -0.05, ArrowRight: 0.05, Home: -1, End: 1 }[event.key];
    if (share === undefined) return;
    event.preventDefault();
    seek(video.currentTime + share * seconds);
  });
}
