// Lists each text whose contrast with what is behind it, as WCAG 2 defines that, is below 4.5.
(() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of ["white", ...colours]) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((c) => (c <= 10 ? c / 3294.6 : ((c / 255 + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (node) => (node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : []);
  const texts = [...document.querySelectorAll("body *:not(svg *)")].filter((node) => [...node.childNodes].some((child) => child.data?.trim()));
  if (texts.length < 20) return "the page has next to no text";
  return texts.flatMap((node) => {
    const [ink, paper] = [luminance([...behind(node), getComputedStyle(node).color]), luminance(behind(node))];
    const ratio = Math.max(ink / paper, paper / ink);
    return ratio < 4.5 ? `${node.tagName}.${node.className} "${node.textContent.slice(0, 20)}": ${ratio.toFixed(2)}` : [];
  }).join("\n");
})()
