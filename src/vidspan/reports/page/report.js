for (const player of document.querySelectorAll(".player:has(.track)")) {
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
    // A video that loops jumps from its end to its start, even when it is paused.
    video.loop = time < 0.95 * seconds;
    video.currentTime = Math.max(0, Math.min(time, seconds));
    draw();
  };
  const point = (event) => {
    const box = track.getBoundingClientRect();
    seek((seconds * (event.clientX - box.left)) / box.width);
  };

  video.addEventListener("play", () => {
    video.loop = true;
    follow();
  });
  video.addEventListener("timeupdate", draw);
  track.addEventListener("click", point);
  track.addEventListener("pointermove", (event) => event.buttons === 1 && point(event));
  track.addEventListener("keydown", (event) => {
    const share = { ArrowLeft: -0.05, ArrowRight: 0.05, Home: -1, End: 1 }[event.key];
    if (share === undefined && event.key !== " ") return;
    event.preventDefault();
    if (event.key === " " && video.paused) return video.play().catch(() => {});
    video.pause();
    if (share) seek(video.currentTime + share * seconds);
  });
}
