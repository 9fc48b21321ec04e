// Draws the meshes in #scene with WebGL 2, from a camera that orbits them. z is up.
(async () => {
  const scene = JSON.parse(document.getElementById("scene").textContent);
  const canvas = document.querySelector("canvas"), gl = canvas.getContext("webgl2");
  if (!gl) {
    canvas.hidden = true;
    document.getElementById("hint").textContent = "This browser has no WebGL 2. Open scene.glb.";
    return;
  }
  const program = gl.createProgram();
  const sources = [
    [gl.VERTEX_SHADER, `in vec3 position, normal; in vec2 uv; out vec3 facing; out vec2 texel;
      uniform mat3 turn; uniform vec3 middle; uniform vec3 lens;  // Distance, and two focal lengths.
      void main() {
        vec3 p = turn * (position - middle);
        float depth = lens.x - p.z;
        gl_Position = vec4(p.xy * lens.yz, depth - 0.02 * lens.x, depth);
        texel = vec2(uv.x, 1.0 - uv.y);
        facing = turn * normal;
      }`],
    [gl.FRAGMENT_SHADER, `in vec3 facing; in vec2 texel; out vec4 pixel;
      uniform vec4 tint; uniform sampler2D image;
      void main() {
        vec3 paint = texture(image, texel).rgb;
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
  const images = scene.meshes.map((mesh) => Object.assign(new Image(), { src: mesh.texture }));
  await Promise.all(images.map((image) => image.decode()));
  const meshes = scene.meshes.map((mesh, number) => {
    const texture = gl.createTexture();
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, images[number]);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAX_LEVEL, 1);  // Coarser levels would mix charts.
    gl.generateMipmap(gl.TEXTURE_2D);
    const buffers = gl.createVertexArray();
    gl.bindVertexArray(buffers);
    for (const [name, size, type] of [["position", 3, gl.FLOAT], ["normal", 3, gl.BYTE], ["uv", 2, gl.UNSIGNED_SHORT]]) {
      const data = upload(gl.ARRAY_BUFFER, mesh[name]), place = gl.getAttribLocation(program, name);
      gl.enableVertexAttribArray(place);
      gl.vertexAttribPointer(place, size, type, true, 0, 0);
      if (name === "position") new Float32Array(data.buffer).forEach((value, i) => {
        low[i % 3] = Math.min(low[i % 3], value);
        high[i % 3] = Math.max(high[i % 3], value);
      });
    }
    return { ...mesh, buffers, texture, count: upload(gl.ELEMENT_ARRAY_BUFFER, mesh.faces).length / 4 };
  });

  let azimuth = scene.azimuth, elevation = 0.5;
  let distance = 1.7 * Math.hypot(...high.map((value, axis) => value - low[axis]));
  const middle = low.map((value, axis) => (value + high[axis]) / 2);
  const labels = document.querySelectorAll("#viewer .number");
  const uniform = (name) => gl.getUniformLocation(program, name);
  const draw = () => {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    gl.viewport(0, 0, canvas.width, canvas.height);
    gl.clearColor(0.93, 0.93, 0.94, 1);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    const [c, s, level, rise] = [Math.cos(azimuth), Math.sin(azimuth), Math.cos(elevation), Math.sin(elevation)];
    const turn = [[-s, c, 0], [-rise * c, -rise * s, level], [level * c, level * s, rise]];
    const focal = [3 * canvas.height / canvas.width, 3];
    gl.uniformMatrix3fv(uniform("turn"), true, turn.flat());
    gl.uniform3fv(uniform("middle"), middle);
    gl.uniform3f(uniform("lens"), distance, ...focal);
    document.querySelectorAll(".shown").forEach((box, number) => {
      const offset = meshes[number].centre.map((value, axis) => value - middle[axis]);
      const [x, y, z] = turn.map((row) => row.reduce((sum, value, axis) => sum + value * offset[axis], 0));
      labels[number].hidden = !box.checked || z >= distance;
      labels[number].style.left = `${50 + 50 * focal[0] * x / (distance - z)}%`;
      labels[number].style.top = `${50 - 50 * focal[1] * y / (distance - z)}%`;
      if (!box.checked) return;
      gl.bindTexture(gl.TEXTURE_2D, meshes[number].texture);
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
