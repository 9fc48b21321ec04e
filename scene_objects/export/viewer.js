// Draws the meshes in #scene with WebGL 2, from a camera that orbits them. z is up.
(() => {
  const scene = JSON.parse(document.getElementById("scene").textContent);
  const canvas = document.querySelector("canvas"), gl = canvas.getContext("webgl2");
  if (!gl) {
    canvas.hidden = true;
    document.getElementById("hint").textContent = "This browser has no WebGL 2. Open scene.glb.";
    return;
  }
  const program = gl.createProgram();
  const sources = [
    [gl.VERTEX_SHADER, `in vec3 position, normal, color; out vec3 paint, facing;
      uniform mat3 turn; uniform vec3 middle; uniform vec3 lens;  // Distance, and two focal lengths.
      void main() {
        vec3 p = turn * (position - middle);
        float depth = lens.x - p.z;
        gl_Position = vec4(p.xy * lens.yz, depth - 0.02 * lens.x, depth);
        paint = color;
        facing = turn * normal;
      }`],
    [gl.FRAGMENT_SHADER, `in vec3 paint, facing; out vec4 pixel; uniform vec4 tint;
      void main() {
        float light = 0.35 + 0.75 * max(dot(normalize(facing), normalize(vec3(-0.4, 0.6, 0.7))), 0.0);
        pixel = vec4(mix(paint * mix(1.1, light, 0.35), tint.rgb * light, tint.a), 1.0);
      }`],
  ];
  for (const [kind, source] of sources) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, `#version 300 es\nprecision highp float;\n${source}`);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  gl.enable(gl.DEPTH_TEST);

  const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const upload = (target, text) => {
    gl.bindBuffer(target, gl.createBuffer());
    const data = bytes(text);
    gl.bufferData(target, data, gl.STATIC_DRAW);
    return data;
  };
  const low = [Infinity, Infinity, Infinity], high = low.map((value) => -value);
  const meshes = scene.meshes.map((mesh) => {
    const buffers = gl.createVertexArray();
    gl.bindVertexArray(buffers);
    for (const [name, type] of [["position", gl.FLOAT], ["normal", gl.BYTE], ["color", gl.UNSIGNED_BYTE]]) {
      const data = upload(gl.ARRAY_BUFFER, mesh[`${name}s`]), place = gl.getAttribLocation(program, name);
      gl.enableVertexAttribArray(place);
      gl.vertexAttribPointer(place, 3, type, true, 0, 0);
      if (name === "position") new Float32Array(data.buffer).forEach((value, i) => {
        low[i % 3] = Math.min(low[i % 3], value);
        high[i % 3] = Math.max(high[i % 3], value);
      });
    }
    return { buffers, tint: mesh.tint, count: upload(gl.ELEMENT_ARRAY_BUFFER, mesh.faces).length / 4 };
  });

  let azimuth = scene.azimuth, elevation = 0.5;
  let distance = 1.7 * Math.hypot(...high.map((value, axis) => value - low[axis]));
  const uniform = (name) => gl.getUniformLocation(program, name);
  const draw = () => {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    gl.viewport(0, 0, canvas.width, canvas.height);
    gl.clearColor(0.93, 0.93, 0.94, 1);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    const [c, s, level, rise] = [Math.cos(azimuth), Math.sin(azimuth), Math.cos(elevation), Math.sin(elevation)];
    gl.uniformMatrix3fv(uniform("turn"), true, [-s, c, 0, -rise * c, -rise * s, level, level * c, level * s, rise]);
    gl.uniform3fv(uniform("middle"), low.map((value, axis) => (value + high[axis]) / 2));
    gl.uniform3f(uniform("lens"), distance, 3 * canvas.height / canvas.width, 3);
    document.querySelectorAll(".shown").forEach((box, number) => {
      if (!box.checked) return;
      gl.bindVertexArray(meshes[number].buffers);
      gl.uniform4f(uniform("tint"), ...meshes[number].tint, document.getElementById("tinted").checked);
      gl.drawElements(gl.TRIANGLES, meshes[number].count, gl.UNSIGNED_INT, 0);
    });
  };
  const move = (across, down, zoom) => {
    azimuth -= across;
    elevation = Math.max(-Math.PI / 2, Math.min(Math.PI / 2, elevation + down));
    distance *= Math.exp(zoom);
    draw();
  };
  const keys = {
    ArrowLeft: [-0.1, 0, 0], ArrowRight: [0.1, 0, 0], ArrowUp: [0, -0.1, 0], ArrowDown: [0, 0.1, 0],
    "+": [0, 0, -0.1], "-": [0, 0, 0.1],
  };
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) => event.buttons && move(event.movementX / 150, event.movementY / 150, 0);
  canvas.onwheel = (event) => { event.preventDefault(); move(0, 0, Math.sign(event.deltaY) / 10); };
  canvas.onkeydown = (event) => { if (event.key in keys) { event.preventDefault(); move(...keys[event.key]); } };
  document.addEventListener("change", draw);
  addEventListener("resize", draw);
  draw();
})();
