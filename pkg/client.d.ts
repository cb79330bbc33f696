// Types for the imports that the Vite plugin handles.

declare module "*.wgsl" {
  const code: string;
  export default code;
}

declare module "*.kir" {
  const code: string;
  export default code;
}
