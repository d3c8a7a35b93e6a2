// The camera. Its preview may be mirrored by a style; the picture that it takes never is.

const video = document.querySelector("#capturing video");
const [on, off, shoot, other] = ["camera-on", "camera-off", "shoot", "camera-next"].map((id) => document.getElementById(id));
let opening = 0;

function show(fault) {
  const running = Boolean(video.srcObject);
  const hadFocus = [on, off, shoot].includes(document.activeElement);
  video.hidden = off.hidden = shoot.hidden = !running;
  on.hidden = running;
  other.hidden ||= !running;
  if (hadFocus) (running ? shoot : on).focus();
  const known = fault === "NotAllowedError" ? fault : fault && "other";
  document.querySelectorAll("[data-camera]").forEach((notice) => (notice.hidden = notice.dataset.camera !== known));
}

function release() {
  opening += 1;
  video.srcObject?.getTracks().forEach((track) => track.stop());
  video.srcObject = null;
}

const cameras = async () => (await navigator.mediaDevices.enumerateDevices()).filter((one) => one.kind === "videoinput");

async function open(deviceId = localStorage.cameraId) {
  release();
  const turn = opening;
  try {
    const stream = await navigator.mediaDevices.getUserMedia({ video: { deviceId, width: 1920, height: 1080, resizeMode: "none" } });
    const [track] = stream.getTracks();
    if (turn !== opening) return track.stop();
    video.srcObject = stream;
    track.onended = () => (release(), show("other"));
    video.classList.toggle("mirror", track.getSettings().facingMode !== "environment");
    await video.play();
    localStorage.camera = "on";
    other.hidden = (await cameras()).length < 2;
    show();
  } catch (error) {
    if (turn !== opening) return;
    release();
    show(error.name);
  }
}

export function startCamera(onPicture) {
  on.onclick = () => open();
  off.onclick = () => ((localStorage.camera = "off"), release(), show());
  other.onclick = async () => {
    const ids = (await cameras()).map((one) => one.deviceId);
    const now = ids.indexOf(video.srcObject.getTracks()[0].getSettings().deviceId);
    localStorage.cameraId = ids[(now + 1) % ids.length];
    open({ exact: localStorage.cameraId });
  };
  shoot.onclick = (event) => {
    if (event.detail > 1) return; // the second half of a double click
    const canvas = Object.assign(document.createElement("canvas"), { width: video.videoWidth, height: video.videoHeight });
    canvas.getContext("2d").drawImage(video, 0, 0);
    canvas.toBlob(onPicture, "image/jpeg", 0.95);
  };
  if (localStorage.camera === "on") open();
}
